site_name: mismeasure
theme: readthedocs
markdown_extensions: [tables, attr_list, pymdownx.highlight, pymdownx.superfences]
validation:
  anchors: warn
nav:
  - index.md
  - Tests and tables: [prevalence.md, table.md, bias-analysis.md, no-gold-standard.md]
  - Judges and raters: [judges.md, debias.md, raters.md]
  - Noisy readings: [fit.md, cohort.md, survey.md, validation.md, hurdles.md]
  - What is never seen: [occupancy.md, item-response.md, factors.md]
  - Rough limits on the error: [bounds.md, bounds-wider.md, participation.md]
  - Around an analysis: [planning.md, results.md, page.md, other-tools.md]
  - Reference: [reference.md, options.md, model-files.md, notation.md, data.md, saved.md, limits.md]
  - How it works: [methods.md, methods-fit.md, methods-debias.md, speed.md, architecture.md]
