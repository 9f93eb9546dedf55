"""Build the course as a static site. The manual is docs/book.md.

`contents` gathers a language's pages in a temporary folder, with the help of `lessons`, `links`
and `reference`. Sphinx then reads that folder with `conf.py`, which adds the extensions `colab`,
`docstrings`, `figures`, `languages`, `maths`, `playground` and `search`.
"""
