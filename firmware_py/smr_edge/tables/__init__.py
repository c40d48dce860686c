"""The one table reader and writer. It runs on the box, so it uses numpy and not pandas.

`reader.read_table` is the way in. It loads files (`files`), puts several together (`combining`), applies
quality columns (`quality`) and gives each tag of a long table a column (`long_format`).
"""
