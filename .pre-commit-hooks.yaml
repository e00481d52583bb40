- id: disproof
  name: disproof
  description: Checks a Conseqa model or a sketch. Give its path in `args`, unless it is a .conseqa folder.
  entry: disproof check
  language: rust
  files: \.(ya?ml|json|py|sql)$
  pass_filenames: false
  require_serial: true
