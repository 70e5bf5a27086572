"""`rayhelm stop`: ends a run, without a retry."""

import argparse

from rayhelm.cli.support.arguments import add_run_arguments, target_of
from rayhelm.jobs.stoppers import stop_and_wait
from rayhelm.sdk import chart_jobs
from rayhelm.sdk.reach import terminal
from rayhelm.sdk.runs import end_of, find_in_ray, find_job
from rayhelm.sdk.survey import Survey

add_arguments = add_run_arguments


def run(args: argparse.Namespace) -> int:
    target, output = target_of(args), terminal()
    if job := find_job(target, args.id):
        if not (was_over := bool(end_of(job))):
            chart_jobs.stop(target, job, output, args.timeout)
    else:
        survey = Survey(target, args.cluster, output, args.timeout)
        with find_in_ray(survey, args.id) as (link, found):
            was_over = found.is_over
            stop_and_wait(link, found.id, args.timeout)
    print(f"{args.id} had already ended." if was_over else f"Stopped {args.id}.")
    return 0
