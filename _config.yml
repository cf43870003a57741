title: Linear Regression, Step by Step
author: The fitline authors
only_build_toc_files: true
exclude_patterns: [".*", src, tests, docs, dist]

execute:
  execute_notebooks: "off"  # the stored outputs are shown, and nbval keeps them true

parse:
  myst_enable_extensions: [dollarmath]

html:
  use_multitoc_numbering: false  # a chapter's title carries its own number

latex:
  use_jupyterbook_latex: false

sphinx:
  config:
    # This replaces Jupyter Book's list, which would load thebe and more on every page.
    extensions:
      - jupyter_book
      - myst_nb
      - sphinx_comments  # unused, but Jupyter Book sets its options
      - sphinx_external_toc
      - sphinx.ext.autodoc
      - sphinx.ext.napoleon
      - fitline.site.extension
    language: en
    html_theme: fitline
    html_theme_options: {}
    html_copy_source: false
    html_use_index: false
    html_domain_indices: false
    html_scaled_image_link: false
    html_permalinks_icon: "#"
    myst_heading_anchors: 3
    nb_merge_streams: true
    nb_code_prompt_show: Show the plot's code
    nb_code_prompt_hide: Hide the plot's code
    nb_ipywidgets_js: {}
    nb_mime_priority_overrides:
      - [html, application/vnd.jupyter.widget-view+json, null]
    autodoc_member_order: bysource
    autodoc_preserve_defaults: true
    autodoc_typehints: none
    toc_object_entries: false

# Chapters to publish without their solutions, such as [4, 6-8], or all.
withhold_solutions: []
