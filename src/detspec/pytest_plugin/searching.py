"""One subject's search within a pytest run, shared among the workers that have its checks."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from detspec.baselines import Baseline
from detspec.pytest_plugin.ledger import Key
from detspec.pytest_plugin.regressions import as_known, unmasked
from detspec.pytest_plugin.session import Session
from detspec.results import Result, result_json
from detspec.saved import result_from_json
from detspec.search import Budget
from detspec.shards import merged, shard_of
from detspec.subjects import Subject
from detspec.verification import Interrupted, verify_subject

_NIGHTLY_FACTOR = 20
_SECONDS_BETWEEN_LOOKS = 0.05


class SharedSearch:
    def __init__(self, subject: Subject, budget: Budget, session: Session, place: str) -> None:
        """`place` tells it from every other search, and is the same in every worker."""
        self._subject, self._session, plan = subject, session, session.plan
        self._key = subject.operation, subject.name, place, "" if plan["shared"] else session.worker
        self._budget = Budget(
            budget.seed if plan["seed"] is None else plan["seed"],
            plan["examples"] or budget.examples * (_NIGHTLY_FACTOR if plan["nightly"] else 1),
            plan["seconds"],
        )

    def search_a_shard(self) -> Result | None:
        """None if every shard has been begun."""
        ledger, shards = self._session.ledger, self._session.plan["shards"]
        shard = ledger.claim(self._key, self._budget.seed, shards, self._session.worker)
        if shard is None:
            return None
        end: dict[str, Any] = {"error": "The search was broken off."}
        try:
            result = self._verify(shard_of(self._budget, shard, shards))
            end = result_json(result)
        except Interrupted as interrupt:
            end = result_json(unmasked(interrupt.result))
            raise
        finally:
            ledger.finish(self._key, shard, end)
        return result

    def result(self) -> Result:
        while self.search_a_shard():
            pass
        while (ends := self._session.ledger.ends(self._key)) is None:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        return result_of(self._key, ends)

    def _verify(self, budget: Budget) -> Result:
        baseline, regressions = (
            Baseline([result_from_json(entry) for entry in entries]).known(self._subject)
            for entries in (self._session.plan["baseline"], self._session.plan["regressions"])
        )
        known = [*baseline, *as_known(regressions, baseline)]
        return unmasked(verify_subject(self._subject, replace(budget, known=known or None)))


def result_of(key: Key, ends: Sequence[dict[str, Any]]) -> Result:
    names = {"operation": key[0], "subject": key[1]}
    return merged([result_from_json(names | end) for end in ends])
