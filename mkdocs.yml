site_name: populax
site_description: Large populations of interacting agents, with a certificate for every answer.
use_directory_urls: false
exclude_docs: "*.py"
theme:
  name: readthedocs
  highlightjs: false
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_source: false
            show_bases: false
            heading_level: 3
            members: false
            docstring_options:
              warnings: false
nav:
  - Start: index.md
  - Models:
      - models.md
      - populations.md
      - networks.md
      - catalogue.md
      - mfglib.md
  - Questions:
      - solving.md
      - certificate.md
      - simulating.md
      - teams.md
      - contests.md
      - design.md
      - roads.md
      - sweeps.md
  - Learning:
      - team-learning.md
      - online-learning.md
      - independent-learning.md
      - elimination.md
  - Reference:
      - command.md
      - checkpoints.md
      - pictures.md
      - files.md
      - api.md
      - benchmarks.md
      - papers.md
      - architecture.md
