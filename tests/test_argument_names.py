"""Errors name keyword arguments in Python, and flags on the command line."""

import pytest

import textcls_spark as textcls
from textcls_spark.cli import main
from textcls_spark.cli.arguments import FLAGS, get_flag
from textcls_spark.config import load_config
from textcls_spark.config.argument_names import replace_flags

CONFIG = load_config(values={"read.text_column": "body", "encoder": "my/encoder"})


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("add --overwrite to replace it.", "add overwrite=True to replace it."),
        ("give --labeled, --source or both.", "give labeled=, source= or both."),
        ("as in --encoding gb18030.", "as in encoding='gb18030'."),
        ("Try --method auto.", "Try method='auto'."),
        ("--text-column body applies to no input", "text_column='body' applies to no input"),
        ("--encoder my/encoder does not exist", "encoder='my/encoder' does not exist"),
        ("--random and --class exclude", "random=True and class_name= exclude"),
        ("the model's rows (see --encoding)", "the model's rows (see encoding=)"),
        ("with --set read.sheet=NAME.", "with sheet='NAME'."),
        ("give --set 'read.separator=;' and", "give separator=';' and"),
        ("--set read.label_separator=''.", "label_separator=''."),
        ("--set nightly.gate.refreeze=true --overwrite.", "refreeze=True overwrite=True."),
        ("--set auto.rounds=0", "**{'auto.rounds': '0'}"),
    ],
)
def test_flags_become_arguments(message, expected):
    assert replace_flags(message, CONFIG) == expected


@pytest.mark.parametrize(
    "message",
    [
        "has the label 'use --seed' or \"it's --seed\"",
        "Cannot read a--seed, --seed.csv or --test/rows",
        "run ./spark-submit.sh --packages NAME COMMAND",
        "run `textcls models release --registry models`.",
    ],
)
def test_values_and_shell_commands_are_unchanged(message):
    assert replace_flags(message, CONFIG) == message


def test_every_flag_of_a_setting_is_replaced():
    for name in FLAGS.keys() - {"json", "explain", "config", "set"}:
        assert replace_flags(get_flag(name), CONFIG).startswith(f"{name.rpartition('.')[2]}=")


def test_each_interface_names_its_own_option(tmp_path, capsys):
    (path := tmp_path / "rows.csv").write_text("first,second,label\nsome words,more words,a\n")
    assert main(["train", f"--labeled={path}", f"--model={tmp_path}/m"]) == 2
    assert "--text-column" in capsys.readouterr().err
    with pytest.raises(textcls.InputError, match="text_column=") as raised:
        textcls.train(path)
    assert "--text-column" not in str(raised.value)
