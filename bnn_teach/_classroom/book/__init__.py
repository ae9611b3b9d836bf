"""The parts of `bnn-teach export`, which writes notebooks as a static site.

chapter   one notebook: reading it, and naming its page
running   for --live: runs the notebooks, and has each explorer record its frames
cells     a notebook's cells and outputs as HTML
search    the text of each section, which search.js looks through
pages     the pages, from page.html and book.css; maths.js typesets them, and book.js moves sliders
"""
