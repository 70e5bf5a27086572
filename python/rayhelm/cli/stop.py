"""`rayhelm stop`: ends a run, without a retry."""

import argparse

from rayhelm.cli import job_runs
from rayhelm.cli.reach import terminal
from rayhelm.cli.runs import add_run_arguments, end_of, find_in_ray, find_job
from rayhelm.cli.survey import Survey
from rayhelm.cli.target import Target
from rayhelm.jobs.stoppers import stop_and_wait


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_arguments(parser)


def run(args: argparse.Namespace) -> int:
    target, output = Target.of(args), terminal()
    if job := find_job(target, args.id):
        if not (was_over := bool(end_of(job))):
            job_runs.stop(target, job, output, args.timeout)
    else:
        survey = Survey(target, args.cluster, output, args.timeout)
        with find_in_ray(target, args.id, survey) as (link, found):
            was_over = found.is_over
            stop_and_wait(link, found.id, args.timeout)
    print(f"{args.id} had already ended." if was_over else f"Stopped {args.id}.")
    return 0
