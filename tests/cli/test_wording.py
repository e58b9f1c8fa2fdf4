"""The command's messages name its options, and not Python's arguments."""

import numpy as np
import pytest

from fastica_ext.cli import _parser, main
from fastica_ext.cli.wording import in_command_terms


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("use method='sobi'", "use --method sobi"),
        ("give n_components, or raise max_memory.", "give --n-sources, or raise --max-memory."),
        ("rate is 0.5; give rate=250.", "--rate is 0.5; give --rate 250."),
        ("use force=True to", "use --force to"),
        ("fit n_models=2 (fastica_ext.mixture in Python)", "fit --models 2"),
        ("leave out clean=False", "leave out --no-clean"),
        ("raise max_iter", "raise max_iter (in Python)"),
        ("a/rate=5/x_y.csv and n_sources.csv lack my_column", None),
        ("mask=1.npy is empty; give mask=", "mask=1.npy is empty; give --mask"),
    ],
)
def test_arguments_become_options(message, shown):
    typed = ["separate", "mask=1.npy"]
    actions = _parser().parse_args(typed).actions
    assert in_command_terms(message, actions, typed) == (shown or message)


@pytest.mark.parametrize(
    ("options", "shown"),
    [
        ("--threads 0", "--threads is 0"),
        ("--max-memory 1K", "--max-memory is"),
        ("--models 0", "--models is 0"),
        ("--block 9", "--block is for a mixture of models; give --models too"),
        ("--lags 3", "--lags is only for --method sobi"),
        ("--keep-names", "the option --keep-names does not apply"),
        ("--model room --no-clean", "--no-clean is for"),
        ("--highpass 1", "give --rate\n"),
    ],
)
def test_errors_name_the_option(options, shown, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", np.random.default_rng(0).laplace(size=(500, 2)))
    assert main(["separate", "x.npy", *options.split()]) == 1
    assert shown in capsys.readouterr().err


def test_an_option_of_another_subcommand_is_named_with_it():
    typed = ["clean", "a.edf"]
    actions = _parser().parse_args(typed).actions
    shown = in_command_terms("give n_models=2 or highpass=1", actions, typed)
    assert shown == "give separate --models 2 or --highpass 1"
