"""The first page: audit one note."""

import streamlit as st

from clinaudit.ui import server, shell

if __name__ == "__main__":
    with shell.note_page("Note") as desk:
        from clinaudit.ui.note_view import show

        show(desk)
else:
    # `streamlit run` imports this file first, which puts the guard in place before any connection.
    app = st.App(__file__, middleware=server.MIDDLEWARE, lifespan=server.lifespan)
