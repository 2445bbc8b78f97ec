"""`metalchat-ref bench`: how fast a model runs here, and which limit of the machine binds. Read `speed.py` first."""
