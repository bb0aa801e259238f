site_name: rulelens
site_description: One page of IF-THEN lines that says how a trained model decides.
strict: true
use_directory_urls: false  # So that site/index.html opens from the disk.
hooks: [docs/tools/hooks.py]
exclude_docs: /tools/
watch: [README.md, CHANGELOG.md, src]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # Web fonts would be fetched from another host.
  icon:
    logo: material/text-box-search-outline
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs, toc.follow]
  palette:
    primary: blue grey
extra_css: [manual.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_options: {warn_missing_types: false, warn_unknown_params: true}
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            line_length: 88
            members_order: source
            separate_signature: true
            show_attribute_values: false
            show_bases: false
            show_if_no_docstring: true
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            signature_crossrefs: true

nav:
  - Start:
      - Overview: index.md
      - Tutorial: tutorial.md
  - How to:
      - Explain a model:
          - Tables: how-to/tables.md
          - Images: how-to/images.md
          - Texts, by their words: how-to/text.md
          - Transformers: how-to/transformers.md
          - Signals and volumes: how-to/signals.md
          - Labels, regressions and risks: how-to/outputs.md
          - Several inputs: how-to/inputs.md
      - Bring a model:
          - Load your model: how-to/models.md
          - Train a network: how-to/training.md
      - Get other rules:
          - Shorter or more faithful: how-to/describe.md
          - Look inside a network: how-to/units.md
          - Write your own rules: how-to/own-rules.md
          - Handle a large job: how-to/scale.md
      - Use the rules:
          - Read and share the report: how-to/report.md
          - Work in a notebook: how-to/notebook.md
          - Explain one decision: how-to/reasons.md
          - Save and export rules: how-to/exports.md
      - Check the model:
          - Find and remove a shortcut: how-to/audit.md
          - Review a model about people: how-to/review.md
          - Check new data: how-to/monitoring.md
  - Reference:
      - Rules and scores: reference/rules.md
      - Data files: reference/data.md
      - How samples reach the model: reference/preparing.md
      - Checks on new data: reference/checks.md
      - The rule file and privacy: reference/rule-file.md
      - Limits: reference/limits.md
      - Glossary: reference/glossary.md
      - Command line: reference/command-line.md
      - Python:
          - Functions: reference/api/functions.md
          - Explanation: reference/api/explanation.md
          - Rules and scores: reference/api/rules.md
          - Reasons and findings: reference/api/findings.md
  - Methods:
      - Features: methods/features.md
      - Searches: methods/search.md
      - Audits: methods/audits.md
  - Results:
      - Measurements: results/measurements.md
      - Beside other tools: results/benchmark.md
      - Benchmarks:
          - Pages for tables: results/benchmarks/tables.md
          - Pages for texts: results/benchmarks/texts.md
          - Concepts for photographs: results/benchmarks/photos.md
          - One row: results/benchmarks/rows.md
          - Error slices: results/benchmarks/slices.md
          - Rule sets: results/benchmarks/peers.md
          - Speed: results/benchmarks/speed.md
          - Scale: results/benchmarks/scale.md
      - The papers' tables: results/papers.md
  - Project:
      - Development: development.md
      - Changelog: changelog.md
