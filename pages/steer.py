from clinaudit.ui import shell

with shell.note_page("Steer and ablate") as session:
    from clinaudit.ui.views.steer import show

    show(session)
