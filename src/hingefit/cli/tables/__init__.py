"""Reading and writing the tables that people have.

A file is split into cells (`source`), one pass counts what each column's cells look like (`survey`), the counts decide
its kind and spelling (`kinds`), and a second pass converts it (`columns`). `table` ties these together.
"""
