from clinaudit.ui import shell

with shell.page("Latents"):
    subject = shell.loaded_subject()
    from clinaudit.ui.views.latents import show

    show(subject)
