"""Tables and folders by URL, on moto's S3 server."""

import io
import logging
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import boto3
import deltalake
import fsspec
import pandas as pd
import pytest
from moto.server import ThreadedMotoServer
from s3fs import S3FileSystem

import llp_lightning as llp
from llp_lightning.inference.lakes import files
from tests import samples


@pytest.fixture(scope="module")
def server():
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    moto = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    moto.start()
    yield "http://{}:{}".format(*moto.get_host_and_port())
    moto.stop()


class Bucket:
    def __init__(self):
        self.client, self.name = boto3.client("s3"), uuid.uuid4().hex
        self.client.create_bucket(Bucket=self.name)
        self.url = f"s3://{self.name}"

    def upload(self, local):
        for path in filter(Path.is_file, [Path(local), *Path(local).rglob("*")]):
            self.client.upload_file(str(path), self.name, path.as_posix())
        return f"{self.url}/{local}"

    def files(self, prefix=""):
        keys = [
            item["Key"] for item in self.client.list_objects_v2(Bucket=self.name, Prefix=prefix).get("Contents", [])
        ]
        return {key[len(prefix) :]: self.client.get_object(Bucket=self.name, Key=key)["Body"].read() for key in keys}

    def results(self, prefix="out/"):
        return {name: content for name, content in self.files(prefix).items() if not name.startswith(".")}


@pytest.fixture
def bucket(server, monkeypatch):
    """Without keys, botocore would ask a cloud's metadata address for some."""
    settings = {"ENDPOINT_URL": server, "ACCESS_KEY_ID": "made", "SECRET_ACCESS_KEY": "up", "MAX_ATTEMPTS": "1"}
    settings |= {"EC2_METADATA_DISABLED": "true", "DEFAULT_REGION": "us-east-1"}
    settings |= {"SHARED_CREDENTIALS_FILE": "none", "CONFIG_FILE": "none"}
    for name, value in settings.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.delenv("AWS_PROFILE", raising=False)
    S3FileSystem.clear_instance_cache()
    return Bucket()


def local_results(folder):
    paths = (path for path in Path(folder).rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl.gz", "t.parquet", "t.xlsx"])
def test_a_table_is_read_and_written_as_on_a_disk(model, lightning, bucket, name):
    lightning("label", "model", "texts.csv", "--out", name)
    url = bucket.upload(name)
    pd.testing.assert_frame_equal(model.label(url), model.label(name))
    command = ("label", "model", url, "--out", f"{bucket.url}/out/{name}", "--group-column=film")
    assert f"Wrote 240 rows to {bucket.url}/out/{name}" in lightning(*command).out
    assert set(bucket.files("out/")) == {name, name.replace("t.", "t_groups.", 1)}
    assert model.shares(f"{bucket.url}/out/{name}", text_column="text")["texts"].tolist() == [240]
    assert "--overwrite" in lightning(*command, code=2).err
    lightning(*command, "--overwrite")
    assert "which this command reads" in lightning("label", "model", url, "--out", url, "--overwrite", code=2).err


def test_a_model_learns_from_a_store_and_counts_on_it(lake, fit, lightning, bucket):
    lake_url, keywords = bucket.upload("lake"), samples.write_keywords()
    urls = ("--texts", lake_url, "--proportions", bucket.upload("shares.csv"), "--keywords", bucket.upload(keywords))
    told = fit(*urls, "--out=remote").err
    assert "4 files" in told and "README.txt" in told and tempfile.gettempdir() + "/llp-" not in told
    fit("--texts=lake", "--keywords", keywords, "--out=local")
    assert samples.same_weights("remote", "local")
    lightning("fit", "--config=remote/config.yaml", "--out=again")
    lightning("shares", "remote", f"{lake_url}/month=2026-0?/*.parquet", "--period=month", f"--out={bucket.url}/a.html")
    assert b"Shares of 240 texts, by month" in bucket.files()["a.html"]
    assert "would be read as one" in lightning("shares", "remote", lake_url, f"--out={lake_url}/a.csv", code=2).err
    lightning("audit", "remote", lake_url, f"--out={bucket.url}/sheet.csv", "--size=10")
    assert len(pd.read_csv(io.BytesIO(bucket.files()["sheet.csv"]))) == 10
    assert len(llp.TextClassifier.load("remote").label([f"{lake_url}/{name}" for name in lake[1:]])) == 180


def test_a_stopped_run_goes_on_and_results_are_never_mixed(model, lake, lightning, bucket, monkeypatch):
    lightning("label", "model", "lake", "--out=here")
    command = ("label", "model", bucket.upload("lake"), f"--out={bucket.url}/out")
    real, written = files.write_table, []

    def stop_at_the_third(*arguments):
        if len(written) == 2:
            raise KeyboardInterrupt
        written.append(real(*arguments))

    with monkeypatch.context() as patch:
        patch.setattr(files, "write_table", stop_at_the_third)
        lightning(*command, code=130)
    assert list(bucket.results()) == lake[:2]
    assert "with other options" in lightning(*command, "--explain", code=2).err
    assert "Finished before: 2" in lightning(*command).err and bucket.results() == local_results("here")
    Path("lake", lake[0]).write_bytes(Path("lake", lake[1]).read_bytes())
    bucket.upload("lake")
    assert f"is no result of {bucket.url}/lake/{lake[0]} as that is now" in lightning(*command, code=2).err
    lightning(*command, "--overwrite", "--explain")
    assert all("because" in pd.read_parquet(io.BytesIO(content)) for content in bucket.results().values())
    assert "`label` has not written it" in lightning("label", "model", "lake", f"--out={bucket.url}/lake", code=2).err
    # The results lie beside the texts now, and are no part of them.
    bucket.client.delete_object(Bucket=bucket.name, Key="lake/README.txt")
    assert len(model.label(bucket.url)) == 240


@pytest.mark.parametrize("is_late", [False, True])
def test_a_run_stops_once_another_has_started_anew_and_leaves_none_of_its_files(
    model, lake, lightning, bucket, monkeypatch, is_late
):
    command = ("label", "model", bucket.upload("lake"), f"--out={bucket.url}/out")
    real, calls = files.write_table, []

    def overtaken_at_the_second(path, header, rows, *others):
        calls.append(path)
        if len(calls) == 2:
            # By then, the first run has made its last check.
            rows = list(rows) if is_late else rows
            lightning(*command, "--overwrite", "--explain")
        real(path, header, rows, *others)

    monkeypatch.setattr(files, "write_table", overtaken_at_the_second)
    assert "Another run is writing" in lightning(*command, code=2).err
    results = bucket.results()
    assert len(results) == 4 - is_late
    assert all("because" in pd.read_parquet(io.BytesIO(content)) for content in results.values())


def test_a_delta_table_is_read_by_its_log(model, bucket):
    for texts in (["dull film"] * 3, ["great film"] * 2):
        deltalake.write_deltalake("delta", pd.DataFrame({"text": texts}), mode="overwrite")
    assert model.label(bucket.upload("delta"))["predicted_label"].tolist() == ["fresh"] * 2


def test_a_result_that_cannot_be_uploaded_is_kept(model, lightning, bucket, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError("Access Denied")

    monkeypatch.setattr(fsspec.filesystem("s3"), "put_file", refuse)
    told = lightning("label", "model", "texts.csv", f"--out={bucket.url}/labels.csv", code=2).err
    assert "Access Denied" in told and "labels-2.csv" in told and len(pd.read_csv("labels-2.csv")) == 240


@pytest.mark.parametrize("is_output", [False, True])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("keys", "Set or check AWS_ACCESS_KEY_ID"),
        ("bucket", "There is no bucket 'absent'"),
        ("package", 'pip install "llp-lightning[s3]"'),
        ("scheme", "Check how the URL starts"),
        ("password", "A URL with a password"),
    ],
)
def test_what_is_missing_gets_one_message(model, lightning, bucket, monkeypatch, fault, message, is_output):
    starts = {"bucket": "s3://absent", "scheme": "s4://a", "password": "s3://me:secret@a"}
    url = f"{starts.get(fault, bucket.url)}/t.csv"
    if fault == "keys":
        monkeypatch.delenv("AWS_ACCESS_KEY_ID")
        monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    if fault == "package":
        monkeypatch.setitem(sys.modules, "s3fs", None)
        monkeypatch.delitem(sys.modules["fsspec.registry"]._registry, "s3", raising=False)
    told = lightning(
        "label", "model", *(("texts.csv", "--out", url) if is_output else (url, "--out=a.csv")), code=2
    ).err
    assert message in told and told.count("\n") == 1 and "secret" not in told


def test_any_other_file_system_of_fsspecs_serves_too(model, lake, lightning):
    fsspec.filesystem("memory").put("lake", "/other/lake", recursive=True)
    lightning("label", "model", "memory://other/lake", f"--out={Path('out').absolute().as_uri()}")
    lightning("label", "model", "lake", "--out=here")
    assert local_results("out") == local_results("here")
    fsspec.filesystem("memory").rm("/other", recursive=True)


def test_rays_workers_need_no_shared_disk(model, lake, lightning, bucket, monkeypatch, loopback_only):
    lightning("label", "model", "lake", "--out=here")
    monkeypatch.setenv("HOME", str(Path.cwd()))
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    monkeypatch.setenv("RAY_TMPDIR", tempfile.gettempdir())
    (scratch := Path("scratch").absolute()).mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    words = ["label", "model", bucket.upload("lake"), f"--out={bucket.url}/out", "--engine=ray"]
    done = subprocess.run([sys.executable, "-m", "llp_lightning", *words], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert bucket.results() == local_results("here") and not any(scratch.glob("llp-lightning-*"))
    assert loopback_only.read_text() == ""
