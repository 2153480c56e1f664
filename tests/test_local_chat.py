"""Chat templates and thinking models."""

import json
import shutil

import pytest
import torch
from numpy.testing import assert_allclose
from skbp_extractors.local.chat import THOUGHT_MARKS
from skbp_extractors.transformers_backend import TransformersBackend

from skbp.backends import Draw

from .tiny_models import backend, outcomes, plain_model, plain_scores, scores_of

pytestmark = pytest.mark.slow

TURNS = "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}assistant:"
SWITCHED = TURNS + "{% if not enable_thinking|default(true) %}<think></think>{% endif %}"
IN_PARTS = TURNS.replace("{{ m.content }}", "{{ m.content|map(attribute='text')|join }}")
REQUEST = [("Why?", "AB")]
ASKED = "user: Why?\nassistant:"


@pytest.fixture
def chatty(tiny, tmp_path):
    """Return a function that saves a model with a template, and one token that it must write."""

    def save(template, special=(), always=None):
        model, tokenizer = plain_model(tiny("llama"))
        tokenizer.chat_template = template
        tokenizer.add_tokens(list(special), special_tokens=True)
        if always:
            with torch.no_grad():
                model.model.embed_tokens.weight[:, 0] = 100
                model.lm_head.weight[tokenizer.convert_tokens_to_ids(always), 0] = 5
        for part in (model, tokenizer):
            part.save_pretrained(tmp_path / "model")
        return tmp_path / "model"

    return save


def assert_scored_after(text, folder, **settings):
    expected = plain_scores(folder, [(text, "AB")], special_tokens=False, space="")
    assert_allclose(scores_of(backend(folder, **settings).score(REQUEST)), expected, atol=2e-4)


@pytest.mark.parametrize("template", [TURNS, IN_PARTS])
def test_a_system_prompt_and_template_arguments_reach_the_model(chatty, template):
    settings = {"system": "Be brief.", "chat_template_kwargs": {"mood": "!"}}
    assert_scored_after(f"system: Be brief.\n{ASKED}!", chatty(template + "{{ mood }}"), **settings)


def test_a_multimodal_checkpoint_may_keep_its_template_with_its_processor(tiny, tmp_path):
    folder = shutil.copytree(tiny("llava"), tmp_path / "llava")
    (folder / "chat_template.jinja").unlink()
    (folder / "chat_template.json").write_text(json.dumps({"chat_template": IN_PARTS}))
    assert_scored_after(ASKED, folder, chat=True)


@pytest.mark.parametrize(
    ("template", "settings", "message"),
    [
        (None, {"chat": True}, "no chat template"),
        (TURNS, {"chat_template_kwargs": {"mood": 1}}, "does not read 'mood'"),
        (TURNS, {"thinking": 9}, "no marks for thoughts"),
        (TURNS + "</think>", {"thinking": 9}, "closes the thoughts itself"),
        ("{{ messages[-1].content }}", {"system": "Hi"}, "leaves some of them out"),
        ("{{ raise_exception('No system role') }}", {"system": "Hi"}, "No system role"),
    ],
)
def test_a_setting_that_the_template_would_ignore_is_refused(chatty, template, settings, message):
    with pytest.raises(ValueError, match=message):
        outcomes(backend(chatty(template), **settings).score(REQUEST))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"thinking": True}, "most tokens"),
        ({"thinking": -1}, "most tokens"),
        ({"system": ["Hi"]}, "use text"),
        ({"system": "Hi", "chat": False}, "needs the chat template"),
        ({"chat_template_kwargs": "x"}, "use a dict"),
        ({"chat_template_kwargs": {"enable_thinking": True}}, "no budget"),
    ],
)
def test_a_bad_setting_is_refused_before_loading(settings, message):
    with pytest.raises(ValueError, match=message):
        TransformersBackend("unused", **settings)


def test_thinking_is_switched_off(chatty):
    assert_scored_after(f"{ASKED}<think></think>", chatty(SWITCHED), chat=True)


@pytest.mark.parametrize("marks", THOUGHT_MARKS)
def test_thoughts_that_the_template_opens_are_closed(chatty, marks):
    folder = chatty(TURNS + "{{ " + json.dumps(marks.opening) + " }}")
    assert_scored_after(ASKED + marks.opening + marks.closing, folder, chat=True)


@pytest.mark.parametrize(("always", "added"), [("<think>", "<think>\n\n</think>\n\n"), ("A", "")])
def test_thoughts_are_closed_only_if_the_model_would_open_them(chatty, always, added):
    assert_scored_after(ASKED + added, chatty(TURNS, ["<think>", "</think>"], always), chat=True)


def test_a_model_is_scored_after_thinking_within_its_budget(chatty):
    folder = chatty(SWITCHED, always="x")
    assert_scored_after(f"{ASKED}<think>\nxxxxx\n</think>\n\n", folder, thinking=5)
    (reply,) = outcomes(backend(folder, thinking=5).generate([Draw("Why?", 0, 0.0, 2)]))
    assert (reply.text, reply.tokens) == ("<think>xxxxx</think>xx", 7)
    (refusal,) = outcomes(backend(folder, thinking=2000).score(REQUEST))
    assert "with its thinking" in str(refusal)


def test_thinking_ends_when_the_model_closes_it(chatty):
    folder = chatty(SWITCHED, ["<think>", "</think>"], always="</think>")
    (reply,) = outcomes(backend(folder, thinking=50).generate([Draw("Why?", 0, 0.0, 1)]))
    assert (reply.text, reply.tokens) == ("<think></think>", 2)


def test_only_a_thinking_models_chat_scores_get_a_key_of_their_own(chatty):
    released = {"backend", "chat", "contents", "dtype", "remote_code", "times"}
    for template, chat, more in [(TURNS, True, []), (SWITCHED, False, []), (SWITCHED, True, [0])]:
        identity = json.loads(backend(chatty(template), chat=chat).identity())
        assert [identity[key] for key in identity.keys() - released] == more
        assert identity["chat"] is chat
