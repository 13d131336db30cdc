site_name: mismeasure
theme: readthedocs
markdown_extensions: [tables, attr_list, pymdownx.highlight, pymdownx.superfences]
validation:
  anchors: warn
nav:
  - Which engine: index.md
  - Tutorials: [page.md, bounds.md, bounds-wider.md, fit.md, results.md]
  - Whole analyses: [participation.md, judges.md, debias.md, cohort.md, validation.md, survey.md, bias-analysis.md]
  - Common jobs: [prevalence.md, table.md, raters.md]
  - Measurement models: [occupancy.md, item-response.md, factors.md, hurdles.md, no-gold-standard.md]
  - Reference: [notation.md, model-files.md, data.md, reference.md, saved.md, limits.md]
  - Background: [methods.md, methods-fit.md, speed.md, other-tools.md, architecture.md]
