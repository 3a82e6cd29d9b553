"""The playground: jsloop itself, on Pyodide in a learner's browser.

`bundle` makes the site's files. `browser` and `runner` are imported only in the browser.
"""
