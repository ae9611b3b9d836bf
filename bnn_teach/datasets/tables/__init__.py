"""From a table to arrays, and back to a file of predictions.

`sources`, `workbook` and `frames` get the cells, `sheet` and `totals` find the table among them,
`cells` and `numbers` read a column, `columns` encodes it, and `table` puts these together. Text is
split by the `csv` module, since pandas tells neither a row's line nor whether it was cut short.
"""
