"""`rayhelm logs`: the log of a run."""

import argparse

from rayhelm.cli.support.arguments import add_run_arguments, target_of
from rayhelm.jobs.follow import follow, outcome_of
from rayhelm.jobs.log import LogCopy
from rayhelm.sdk import job_logs
from rayhelm.sdk.reach import terminal
from rayhelm.sdk.runs import find_in_ray, find_job
from rayhelm.sdk.survey import Survey
from rayhelm.sdk.waiting import WaitingNotes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_arguments(parser)
    parser.add_argument(
        "-f", "--follow", action="store_true", help="go on until it ends, and exit with its code"
    )


def run(args: argparse.Namespace) -> int:
    target, output = target_of(args), terminal()
    if job := find_job(target, args.id):
        if args.follow:
            return job_logs.Follower(target, job, output).follow(args.timeout)
        job_logs.print_log(target, job, output)
        return 0
    survey = Survey(target, args.cluster, output, args.timeout)
    with find_in_ray(survey, args.id) as (link, found):
        log = LogCopy(link.dashboard, output.write)
        if args.follow:
            waiting = WaitingNotes(target, link.head.cluster, output)
            outcome = outcome_of(link, follow(link, found, log, waiting.tell))
            output.say(f"{args.id} {outcome.reason}.")
            return outcome.exit_code
        if found.node:
            log.finish(found)
        else:
            output.say(f"{args.id} has not started, so it has no log. {found.message}")
    return 0
