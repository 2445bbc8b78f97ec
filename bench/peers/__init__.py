"""The same work on this project and on its peers: `python -m bench.peers`.

Read `rows.py` for what is measured and `stage.py` for how. Each contestant has a file: `ours.py`, `llama_cpp.py`,
`ik_llama_cpp.py`, `openvino.py`, `transformers.py`. `results.py` keeps the figures; `page.py` and `chart.py` show them.
"""
