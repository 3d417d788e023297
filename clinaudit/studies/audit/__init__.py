"""The counterfactual audit: does an attribute change the answer, by more than any small edit does?"""
