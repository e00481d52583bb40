- id: disproof
  name: disproof
  description: Checks a Conseqa model. Give its path in `args`, unless it is a .conseqa folder.
  entry: disproof check
  language: rust
  files: \.ya?ml$
  pass_filenames: false
  require_serial: true
