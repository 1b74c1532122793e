from revtrail.cli.output import print_table


def test_redirected_table_aligns_wide_characters_and_has_no_control_characters(capsys):
    print_table(("Author", "Subject"), [("山田太郎", "[red]a\nb"), ("Mira", "")])
    assert capsys.readouterr().out.splitlines() == ["Author    Subject ", "山田太郎  [red]a b", "Mira              "]
