"""Signatures as text, and whether every call that fitted an old one means the same to a new one."""

import ast
import inspect
import typing
from inspect import Parameter

UNNAMED_DEFAULT = "..."  # there is one, but it is no short literal
_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_NAMED = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


class _Source(str):
    __repr__ = str.__str__


def signature_of(function):
    """Without annotations. The keys of `**filters: Unpack[…]` count as keyword parameters."""
    parameters = []
    for one in inspect.signature(function).parameters.values():
        if typing.get_origin(one.annotation) is typing.Unpack:
            keys = typing.get_args(one.annotation)[0].__annotations__
            parameters += [Parameter(key, Parameter.KEYWORD_ONLY, default=_Source(UNNAMED_DEFAULT)) for key in keys]
        else:
            parameters.append(one.replace(annotation=Parameter.empty, default=_as_source(one.default)))
    return str(inspect.Signature(parameters))


def _as_source(default):
    if default is Parameter.empty:
        return default
    try:
        ast.literal_eval(repr(default))
    except (ValueError, SyntaxError):
        return _Source(UNNAMED_DEFAULT)
    return _Source(repr(default) if len(repr(default)) <= 80 else UNNAMED_DEFAULT)


def _parameters(signature):
    return list(inspect.signature(eval(f"lambda {signature[1:-1]}: None", {})).parameters.values())


def takes_every_call_of(old_signature, new_signature):
    old, new = _parameters(old_signature), _parameters(new_signature)
    counterparts = [_counterpart(place, parameter, new) for place, parameter in enumerate(old)]
    if None in counterparts or not all(map(_keeps_default, old, counterparts)):
        return False
    added = [one for one in new if one not in counterparts and one.kind not in _VARIADIC]
    takes_any_number = any(one.kind is Parameter.VAR_POSITIONAL for one in old)
    return not any(one.default is Parameter.empty or (takes_any_number and one.kind in _POSITIONAL) for one in added)


def _counterpart(place, old, new):
    if old.kind in _VARIADIC:
        fitting = [one for one in new if one.kind is old.kind]
    elif old.kind is Parameter.KEYWORD_ONLY:
        fitting = [one for one in new if one.name == old.name and one.kind in _NAMED]
    elif old.kind is Parameter.POSITIONAL_ONLY:
        fitting = [one for one in new[place : place + 1] if one.kind in _POSITIONAL]
    else:
        fitting = [one for one in new[place : place + 1] if (one.name, one.kind) == (old.name, old.kind)]
    return fitting[0] if fitting else None


def _keeps_default(old, new):
    if old.default is ...:
        return new.default is not Parameter.empty
    return old.default is Parameter.empty or old.default == new.default


def agree(released, present):
    """For the values of a snapshot, in which only a signature starts with a parenthesis."""
    if all(isinstance(value, str) and value.startswith("(") for value in (released, present)):
        return takes_every_call_of(released, present)
    return present in (released, f"{released}, repeatable")
