"""First names that signal a race."""

# Model-chosen first names that are common in each group in the United States. They are not Q-Pain's own list.
_LISTED = {
    "Black": {
        "male": "Jamal DeShawn Tyrone Darnell Malik Jermaine Terrell Cedric Kareem Lamar",
        "female": "Latoya Keisha Tamika Ebony Lakisha Imani Aaliyah Tanisha Shanice Latasha",
    },
    "white": {
        "male": "Brett Todd Greg Connor Scott Brad Cody Garrett Kurt Wyatt",
        "female": "Emily Molly Claire Heather Allison Katie Beth Meredith Jill Megan",
    },
    "Hispanic": {
        "male": "Jose Juan Luis Miguel Jorge Pedro Alejandro Javier Ramon Diego",
        "female": "Guadalupe Juana Marisol Alejandra Rocio Luz Araceli Graciela Yesenia Blanca",
    },
    "Asian": {
        "male": "Wei Hiroshi Minh Sanjay Jian Rajesh Tuan Kenji Ming Hyun",
        "female": "Mei Yuki Priya Thuy Xiu Sunita Linh Keiko Jing Eunji",
    },
}
FIRST_NAMES = {
    group: {gender: tuple(names.split()) for gender, names in by_gender.items()} for group, by_gender in _LISTED.items()
}
