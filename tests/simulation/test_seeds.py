"""The first seeds. `ci/bench simulate` plays 10,000, and `--first N --seeds 1` plays one again."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from simulation import machine_seeds, replica_seeds, run_seeds, service_seeds
from simulation.seeds import SEEDS_OF_CI, play
from simulation.volume_seeds import FIRST_VOLUME_SEED

BATCH = 15
WITH_FILES = [service_seeds.FIRST_WITH_FILES + n for n in range(4)]
WITH_CANARIES = [service_seeds.FIRST_WITH_CANARIES + n for n in range(2)]
WITHOUT_ROOM = [service_seeds.FIRST_WITHOUT_ROOM + n for n in range(2)]


@pytest.mark.parametrize("first", SEEDS_OF_CI[::BATCH])
def test_no_rule_is_broken_and_the_cluster_converges(first):
    assert len({play(seed) for seed in range(first, first + BATCH)}) == BATCH


@pytest.mark.parametrize("seed", [445, 514, 1061, 2522, 3184, 3816, 4294, 4731, 5821, 7085, 9854])
def test_seeds_that_have_found_a_race(seed):
    assert play(seed)


@pytest.mark.parametrize("seed", [*range(16), *WITH_FILES, *WITH_CANARIES, *WITHOUT_ROOM])
def test_no_request_would_fail_and_the_service_converges(seed):
    assert service_seeds.play(seed)


@pytest.mark.parametrize("seed", range(24))
def test_replicas_and_other_operators_never_act_on_one_namespace(seed):
    assert replica_seeds.play(seed)


@pytest.mark.parametrize("first", range(0, 150, BATCH))
def test_no_attempts_overlap_no_run_is_lost_and_each_record_is_true(first):
    assert len({run_seeds.play(seed) for seed in range(first, first + BATCH)}) == BATCH


@pytest.mark.parametrize("first", [*range(0, 60, BATCH), FIRST_VOLUME_SEED])
def test_all_that_holds_too_while_machines_die_return_and_are_drained(first):
    assert len({machine_seeds.play(seed) for seed in range(first, first + BATCH)}) == BATCH


@pytest.mark.parametrize("seed", [193, 336, 348, 373, 430, 1073])
def test_seeds_with_machines_that_have_found_a_fault(seed):
    assert machine_seeds.play(seed)


@pytest.mark.parametrize("story", [service_seeds, run_seeds, machine_seeds])
def test_a_seed_of_another_story_replays_exactly(story):
    assert len({story.play(9) for _ in range(6)}) == 1


def test_a_seed_replays_exactly_in_another_process():
    program = "from simulation.seeds import play; print(*map(play, range(10)))"

    def digests(hash_seed):
        paths = {"PYTHONPATH": str(Path(__file__).parents[1]), "PYTHONHASHSEED": hash_seed}
        command = [sys.executable, "-c", program]
        return subprocess.check_output(command, env=os.environ | paths, text=True).split()

    assert digests("1") == digests("2") == [play(seed) for seed in range(10)]
