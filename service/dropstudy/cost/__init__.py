"""How long trials take, learned from the rows in the store. Plans and the time left both come from here."""
