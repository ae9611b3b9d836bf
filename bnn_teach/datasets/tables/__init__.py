"""From a table to arrays, and back to a file of predictions.

`sources`, `workbook` and `frames` get the cells, and `sheet` finds the table among them. `cells`
and `numbers` read a column, `columns` encodes it, and `table` puts these together. Text is split by
the standard `csv` module: pandas tells neither a row's line nor whether it was cut short, and the
messages need both.
"""
