cli_sources += files(
  'page.c',
  'page_html.c',
  'page_markdown.c',
  'page_text.c',
  'units.c',
)
