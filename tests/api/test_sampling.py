import zipfile
from contextlib import closing

from forebay.api.drafts import PipelineDraft
from forebay.api.sampling import Sampler


def test_the_manifest_inside_an_archive_is_not_shown_as_its_data(user):
    user.pipeline("table: t", "control: {manifest: {pattern: manifest.csv, file: file}}")
    with zipfile.ZipFile(user.folder / "inbox/a.zip", "w") as archive:
        archive.writestr("manifest.csv", "file\norders.csv\n")
        archive.writestr("orders.csv", "id,qty\n1,5\n")
    with closing(Sampler()) as sampler:
        sample = sampler.sample(PipelineDraft(user.folder / "forebay.yaml", "p", {}, "p"))
    assert (sample.members, list(sample.columns)) == (["orders.csv"], ["id", "qty"])
