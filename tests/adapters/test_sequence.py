"""A change that a fault in the plugin ends still says what was done, and how to go on."""

from kubectl_etcd.core.plan import Action, Step
from kubectl_etcd.operations.sequence import stopped


def test_a_fault_is_named_with_the_steps_before_and_after_it():
    done, ahead = (Step(Action.DRAIN, text, 0, None, 0, ()) for text in ("Drain a", "Drain b"))
    try:
        {}["member"]
    except KeyError as error:
        said = str(stopped(error, (done,), (ahead,), "To continue: again"))
    assert said.startswith("This is a fault in kubectl etcd: KeyError: 'member', in test_a_fault")
    assert said.endswith("Done:\n  Drain a\nNot done:\n  Drain b\nTo continue: again")
