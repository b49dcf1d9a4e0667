"""Values made from their types, so that a new field, request or query is tried without being listed."""

from functools import cache

from msgspec import inspect

from gatewatch.hosts.wire.codec import kinds_of

type_info = cache(inspect.type_info)
_PLAIN = {
    inspect.StrType: ["x"], inspect.IntType: [5], inspect.FloatType: [60.0], inspect.BoolType: [True, False],
    inspect.AnyType: [1], inspect.NoneType: [None],
}  # fmt: skip


class Maker:
    """With no `random` it makes the least: the first of each choice, empty lists, and only required fields.

    `by_name` has the choices for the fields of that name, and `plain` those for a type such as `inspect.StrType`.
    """

    def __init__(self, random=None, plain=None, **by_name):
        self._random, self._plain, self._by_name = random, _PLAIN | (plain or {}), by_name

    def one_of_each(self, base):
        return [self.make(kind) for kind in kinds_of(base)]

    def make(self, kind):
        return self._made(type_info(kind))

    def field(self, kind, name):
        return self._field(next(each for each in type_info(kind).fields if each.name == name))

    def _choice(self, choices):
        return self._random.choice(choices) if self._random else choices[0]

    def _field(self, field):
        if field.name in self._by_name and not isinstance(field.type, inspect.StructType):
            return self._choice(self._by_name[field.name])
        return self._made(field.type)

    def _made(self, kind):
        some = range(self._choice([0, 1, 2]))
        match kind:
            case inspect.StructType() | inspect.DataclassType():
                given = (each for each in kind.fields if each.required or self._choice([False, True, True]))
                return kind.cls(**{each.name: self._field(each) for each in given})
            case inspect.UnionType():
                return self._made(self._choice(kind.types))
            case inspect.LiteralType():
                return self._choice(kind.values)
            case inspect.ListType():
                return [self._made(kind.item_type) for _ in some]
            case inspect.VarTupleType():
                return tuple(self._made(kind.item_type) for _ in some)
            case inspect.TupleType():
                return tuple(map(self._made, kind.item_types))
            case inspect.DictType():
                return {self._made(kind.key_type): self._made(kind.value_type) for _ in some}
        return self._choice(self._plain[type(kind)])
