import pytest

from longline.pipeline.policies.traps.shapes import form_of


@pytest.mark.parametrize(
    ("target", "names"),
    [
        ("/cal/2031/03", ["/cal/N/N"]),
        ("/caf%C3%A9/a-story", ["/caf%C3%A9/*"]),
        ("/shop/list?f[0]=red&f[1]=big", ["/shop/*?f[N]=", "**?f[N]="]),
        ("/forum/7?visit=9f8e7d6c5b4a3f2e", ["/forum/N?visit={token}", "**?visit={token}"]),
        ("/list?page=3", ["/list?page="]),
    ],
)
def test_the_names_of_shapes_stay_as_they_are_stored(target, names):
    assert [shape.name for shape in form_of("http://a.test" + target).shapes] == names
