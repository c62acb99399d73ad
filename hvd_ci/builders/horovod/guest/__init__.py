"""The programs that the steps of Horovod's builder run inside a cell, on Python 3.7 or later."""
