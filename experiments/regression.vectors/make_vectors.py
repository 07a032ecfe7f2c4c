"""Writes the precomputed vectors of the regression gate, for the built-in corpus sample-en.

Run from this directory with transformers, scikit-learn and pyarrow: python make_vectors.py

They are principal components of all-MiniLM-L6-v2's mean token vectors. The commonsense columns hold further
components, not COMET's vectors: they exercise COSMIC's code, and give no score of COSMIC.
"""

import csv
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import torch
from sklearn.decomposition import PCA
from transformers import AutoModel, AutoTokenizer

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
WIDTHS = {"vector": 24, "xIntent": 2, "xEffect": 2, "xReact": 2, "oEffect": 2, "oReact": 2}


def main() -> None:
    with open("../../crates/erc-data/samples/sample-en.csv", newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    tokenizer, model = AutoTokenizer.from_pretrained(MODEL), AutoModel.from_pretrained(MODEL)
    with torch.no_grad():
        means = [model(**tokenizer(row["text"], return_tensors="pt")).last_hidden_state[0].mean(0) for row in rows]
    pca = PCA(sum(WIDTHS.values()), whiten=True, svd_solver="full")
    # Few distinct values make the file small.
    components = (torch.tensor(pca.fit_transform(torch.stack(means).numpy())) * 8).round() / 8

    turn_counts: Counter[str] = Counter()
    turns = []
    for row in rows:
        turn_counts[row["conversation"]] += 1
        turns.append(turn_counts[row["conversation"]])
    columns = {"conversation": pa.array(row["conversation"] for row in rows), "turn": pa.array(turns)}
    for name, values in zip(WIDTHS, components.split(list(WIDTHS.values()), 1)):
        columns[name] = pa.array(values.tolist(), pa.list_(pa.float32()))
    pq.write_table(pa.table(columns), "sample-en.parquet", compression="zstd")


if __name__ == "__main__":
    main()
