"""Answers of the API server that the local cluster cannot be made to give cheaply."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayhelm.clients.kube import PODS, ApiError
from rayhelm_hooks.dry_run import judge


def refusal(status, message):
    return ApiError(status, message, "create", "pods")


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (400, 'admission webhook "a.example" does not support dry run'),
        (500, 'Internal error occurred: failed calling webhook "a.example"'),
        (429, "Too many requests"),
    ],
)
def test_an_answer_that_judges_nothing_is_no_finding(status, message):
    with pytest.raises(ApiError):
        judge(refusal(status, message), PODS, (), needed_now=True)


@pytest.mark.parametrize("status", [400, 403, 409, 422, 500])
def test_a_webhooks_denial_keeps_its_words_whatever_its_status(status):
    denial = refusal(status, 'admission webhook "a.example" denied the request: no team label')
    finding = judge(denial, PODS, (), needed_now=False)
    assert finding.is_error
    assert "no team label" in finding.message


@settings(derandomize=True, deadline=None)
@given(*[st.integers(1, 8)] * 4)
def test_a_quota_refuses_an_upgrade_only_if_the_pod_alone_is_too_big(cpu, gib, max_cpu, max_gib):
    message = (
        f'pods "a" is forbidden: exceeded quota: q, requested: cpu={cpu}000m,memory={gib}Gi, '
        f"used: cpu=9,memory=9Gi, limited: cpu={max_cpu},memory={1024 * max_gib}Mi"
    )
    finding = judge(refusal(403, message), PODS, (), needed_now=False)
    assert finding.is_error == (cpu > max_cpu or gib > max_gib)
