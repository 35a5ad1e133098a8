"""The plugin's address and file rules, as pure functions: no connection is made."""

from pathlib import Path

import pytest
from guards import RefusedError, controller_origin, file_inside, is_public, require_web_url


@pytest.mark.parametrize("host", ["127.0.0.1", "10.1.2.3", "172.31.0.1", "192.168.1.1", "100.64.0.1"])
def test_a_private_literal_controller_is_accepted(host):
    assert controller_origin(f" http://{host}:8787/\n") == f"http://{host}:8787"


@pytest.mark.parametrize(
    "url",
    [
        *("http://localhost:1", "https://127.0.0.1:1", "http://127.0.0.1", "http://127.0.0.1:1/v1", "http://[::1]:1"),
        *("http://203.0.113.1:1", "http://169.254.0.1:1", "http://127.0.0.1:1@a.test", "http://010.0.0.1:1", ""),
    ],
)
def test_any_other_controller_is_refused(url):
    with pytest.raises(RefusedError):
        controller_origin(url)


def test_only_global_unicast_is_public():
    local = ["127.0.0.1", "10.0.0.1", "100.64.0.1", "169.254.0.1", "0.0.0.0", "224.0.0.1", "::1", "fe80::1", "fd00::1"]
    wrapped = ["::ffff:127.0.0.1", "64:ff9b::a00:1", "2002:a00:1::"]
    assert [address for address in [*local, *wrapped, "9.9.9.9", "2620:fe::9"] if is_public(address)] == [
        "9.9.9.9",
        "2620:fe::9",
    ]


@pytest.mark.parametrize(
    "url",
    ["http://127.0.0.1/a", "http://127.1/a", "http://2130706433/", "http://[::1]/", "ftp://a.test", "http://u@a.test"],
)
def test_a_hop_to_a_local_or_odd_address_is_refused(url):
    with pytest.raises(RefusedError):
        require_web_url(url)


def test_files_must_really_lie_in_the_data_folder(tmp_path: Path):
    data, outside = tmp_path / "data", tmp_path / "secret.png"
    data.mkdir()
    for file in (outside, data / "a b.png"):
        file.touch()
    (data / "link.png").symlink_to(outside)
    assert file_inside((data / "a b.png").as_uri(), data) == (data / "a b.png").resolve()
    for reference in (outside, data / "link.png", data / "../secret.png", data):
        with pytest.raises(RefusedError):
            file_inside(str(reference), data)
