from trtlab.core.suffixes import in_profile, marked_profile, without_profile, without_suffixes


def test_profile_0_has_no_mark_and_the_others_round_trip():
    names = [in_profile("ids", profile) for profile in (0, 1, 12)]
    assert names == ["ids", "ids [profile 1]", "ids [profile 12]"]
    assert list(map(marked_profile, names)) == [0, 1, 12]
    assert set(map(without_profile, names)) == {"ids"}


def test_a_layer_loses_its_mark_and_its_kernel_number():
    assert without_suffixes("/fc/Gemm[profile 2]_myl3_14") == "/fc/Gemm"
    assert without_profile("x[0]_myl3_14") == "x[0]_myl3_14"
