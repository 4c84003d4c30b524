from harness import small
from reference import results, trial

from dropstudy_trainer import data
from dropstudy_trainer.loop import train


def test_a_rate_sent_over_http_is_the_one_that_the_trainer_drops(client):
    """The contract suite shows that this spec zeroes 20% of the inputs."""
    spec = trial("dropout", [16], (0.2, 0), training={"epochs": 2, "batch_size": 100})
    (row,) = client.rows(client.finish(small(noise={"input": 0.2}))["id"], columns="noise.input,test_loss")
    assert row == {"noise.input": 0.2, "test_loss": results(train([spec], data.load(spec.dataset))[0])["test_loss"]}
