"""Label a folder of Parquet files on Dask, partition by partition.

A fitted ensemble or student is plain data, so Dask can send it to any worker. For a real cluster,
give ``Client`` your scheduler's address.
"""

import tempfile
from functools import partial

import dask.dataframe as dd
import pandas as pd
from dask.distributed import Client

import skbp

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Client(n_workers=2, dashboard_address=None):
        skbp.datasets.write_example("labelling", folder)
        task = skbp.Task([f"{folder}/checked.csv", f"{folder}/new.csv"], classes="auto")
        ensemble = skbp.fit_ensemble(task).estimator
        student = skbp.distill(ensemble, *task.scores())

        new = pd.read_csv(f"{folder}/new.csv")
        dd.from_pandas(new, npartitions=4).to_parquet(f"{folder}/rows", write_index=False)
        rows = dd.read_parquet(f"{folder}/rows")
        for name, model, columns in (
            ("ensemble", ensemble, list(new)),
            ("student", student, ["id", "text"]),  # It needs no votes.
        ):
            label = partial(skbp.predict_table, model)
            labelled = rows[columns].map_partitions(label, meta=label(new[columns][:1])[:0])
            labelled.to_parquet(f"{folder}/{name}", write_index=False)

            together = pd.read_parquet(f"{folder}/{name}")
            pd.testing.assert_frame_equal(together, label(new[columns]), check_dtype=False)
            print(f"The {name} labelled {len(together)} rows, just as it does in one process.")
