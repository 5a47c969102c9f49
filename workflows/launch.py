"""From a command line, through Hydra, to a command with checked settings."""

import errno
import sys
import tempfile
from importlib import import_module
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from hemosim.errors import HemosimError, InputError
from hemosim.files import read_yaml, suggestion, validated
from workflows import config
from workflows.cli import COMMANDS, CONF, default_choices, key_files
from workflows.overrides import quoted

SUBMITTABLE = tuple(
    name for name, schema in config.SCHEMAS.items() if issubclass(schema, config.Clustered)
)
EXTRAS = {"nibabel": "imaging", "skimage": "imaging"}
EXTRAS |= dict.fromkeys(("sklearn", "shap", "lime", "xgboost", "stochtree"), "explain")


def launch(arguments: list[str]) -> int:
    submitting = arguments[0] == "submit"
    command, *rest = arguments[submitting:] or [""]
    try:
        if command not in (SUBMITTABLE if submitting else config.SCHEMAS):
            known = SUBMITTABLE if submitting else tuple(COMMANDS)
            raise InputError(
                f"{command!r} is not one of {', '.join(known)}{suggestion(command, known)}"
            )
        if submitting and not any(item.startswith("cluster=") for item in rest):
            rest.insert(0, "cluster=slurm")
        dry_run = submitting and "dry_run=true" in rest
        if dry_run:
            rest.remove("dry_run=true")
        _check_keys(command, rest)
        return _through_hydra(command, rest, submitting, dry_run)
    except HemosimError as error:
        return _complain(str(error))


def _complain(message: str) -> int:
    for line in message.splitlines():
        print(f"hemosim: {line}", file=sys.stderr)
    return 1


def _dotted(mapping: dict[str, Any], prefix: str = "") -> set[str]:
    keys = {prefix + key for key in mapping}
    for key, value in mapping.items():
        keys |= _dotted(value, f"{prefix}{key}.") if isinstance(value, dict) else set()
    return keys


def _option_keys(group: str, option: str) -> set[str]:
    content = read_yaml(CONF / group / f"{option}.yaml")
    bases = set(content.pop("defaults", [])) - {"_self_"}
    return _dotted(content, f"{group}.").union(*(_option_keys(group, base) for base in bases))


def _check_keys(command: str, arguments: list[str]) -> None:
    """Hydra would answer a misspelt key by suggesting `+key`. The schema checks keys added so."""
    pairs = dict(a.split("=", 1) for a in arguments if "=" in a and a[0] not in "-+")
    if any(argument.startswith(("--config", "-cd", "-cn", "-cp")) for argument in arguments):
        return  # the user's own groups may add keys; the schema has the last word
    known: set[str] = set()
    for file in key_files(command):
        known |= _dotted(read_yaml(file))
    for group, default in default_choices(command).items():
        options = [path.stem for path in sorted((CONF / group).glob("*.yaml"))]
        for option in pairs.get(group, default).split(","):
            if option not in options:
                raise InputError(f"{group}: {option!r} is not one of {', '.join(options)}")
            known |= {group} | _option_keys(group, option)
    for key in (key.lstrip("~") for key in pairs):
        if key not in known and not key.startswith("hydra"):
            group = key.split(".")[0]
            hint = f"; its keys depend on {group}=" if group in default_choices(command) else ""
            raise InputError(f"{key}: unknown key for {command}{suggestion(key, known) or hint}")


def _with_site(values: dict[str, Any]) -> None:
    """A site file replaces the defaults under `cluster`, and gives way to the command line."""
    cluster = values.get("cluster", {})
    if not cluster.get("site"):
        return
    path = config.absolute(cluster["site"])
    given = read_yaml(path)
    site = {key.casefold(): None if x in ("", "null", "~") else x for key, x in given.items()}
    if len(site) < len(given):
        raise InputError(f"{path}: a key is given twice, in different letter case")
    site |= {
        key: []
        for key, value in site.items()
        if value is None and isinstance(cluster.get(key), list)
    }
    validated(config.Slurm, cluster | site, path)
    typed = {item.partition("=")[0].lstrip("+") for item in HydraConfig.get().overrides.task}
    cluster |= {key: value for key, value in site.items() if f"cluster.{key}" not in typed}


def _settings(command: str, composed: DictConfig) -> Any:
    try:
        values: Any = OmegaConf.to_container(composed, resolve=True, throw_on_missing=True)
    except OmegaConfBaseException as error:
        raise InputError(f"{error.full_key}: {str(error).splitlines()[0]}") from None
    _with_site(values)
    return validated(config.SCHEMAS[command], values, command)


def _through_hydra(command: str, arguments: list[str], submitting: bool, dry_run: bool) -> int:
    sweeping = bool({"-m", "--multirun"} & set(arguments))
    if submitting and sweeping:
        raise InputError("submit: sends one job at a time; drop -m")
    statuses = [0]

    def job(composed: DictConfig) -> None:
        try:
            settings = _settings(command, composed)
            if submitting:
                import_module("workflows.commands.submit").main(
                    settings, [command, *arguments], dry_run
                )
            else:
                import_module(f"workflows.commands.{command}").main(settings)
        except HemosimError as error:
            statuses.append(_complain(str(error)))
        except ModuleNotFoundError as error:
            if (package := str(error.name).partition(".")[0]) not in EXTRAS:
                raise
            extra = f"[{EXTRAS[package]}]"
            advice = (
                f"in the checkout, run: pip install '.{extra}' (or add {extra} to the wheel's name)"
            )
            statuses.append(_complain(f"{command} needs {package}; {advice}"))
        except OSError as error:
            full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
            advice = "; make room and run the same command again to resume" if full else ""
            place = error.filename or composed.out
            statuses.append(_complain(f"{place}: {error.strerror or error}{advice}"))

    flags = [a for a in arguments if a in ("-m", "--multirun")]
    overrides = [quoted(a, sweeping) for a in arguments if a not in flags]
    saved = sys.argv
    with tempfile.TemporaryDirectory() as sweep:
        # Hydra needs all overrides in one run of arguments, and writes a file for each sweep.
        place = next((i for i, a in enumerate(overrides) if "=" in a and not a.startswith("-")), 0)
        overrides.insert(place, f"hydra.sweep.dir='{sweep}'")
        sys.argv = ["hemosim", *flags, *overrides]
        try:
            hydra.main(str(CONF), command, version_base="1.3")(job)()
        except SystemExit as ending:
            statuses.append(1 if ending.code else 0)
        finally:
            sys.argv = saved
    return max(statuses)
