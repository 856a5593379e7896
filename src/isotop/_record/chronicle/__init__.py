"""The chronicle: the one ledger of what each plot did, and when. Every figure comes from it.

A sample is added to the open period in the recorder's `WriteBuffer`. Every few seconds the
buffer's changes go to the tail, a small file from which other processes read them, and every 20
minutes its closed periods are inserted into an SQLite file. There, each finished hour, day and
month is summed up as the `parent` of its parts, and old parts are dropped. So the periods with no
parent, and those still pending, hold every recorded second exactly once.

    store.py             `Chronicle`: reads the file and what is pending as one, and writes
    read_transaction.py  what a question is given
    insert.py, clock.py  put pending periods in, each once, and at the right time
    thinning.py          sums up, and drops
    tables.py, headers.py, packing.py   what the rows mean
    checked_rows.py      the schema; every row has a checksum, and small tables a second copy
    database.py          connections, versions, and which errors are damage
    salvage.py, old_tables.py   copy all that is sound from a damaged or older file to a new one
    land_file.py         what only the land file knows

Ordinary reads and writes are strict, and raise `Damaged` at the first unsound row. A reader then
asks a salvaged copy in memory, and the writer puts such a copy in the file's place. Damage so costs
the damaged row, and an event says what that was. A file that cannot be read at all is an error.
"""
