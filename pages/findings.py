from clinaudit.ui import shell

with shell.page("Findings"):
    from clinaudit.ui.views.findings import show

    show()
