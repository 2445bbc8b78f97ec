"""From files to jobs: `documents` and `rows` read them, `schema` and `config` check them, `plan` binds them."""
