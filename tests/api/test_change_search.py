def test_self_is_the_user_of_the_bearer_token(service, source):
    source.create_commit("Hers\n")
    source.create_commit("His\n", author="Tobias Lindqvist <tobias@example.org>")
    service.add_repository(source)
    headers = {"Authorization": f"Bearer {service.create_user_token('mira', 'member')}"}
    response = service.client.get("/api/v1/changes?q=owner:self", headers=headers)
    assert [change["subject"] for change in response.json["items"]] == ["Hers"]


def test_self_with_invalid_token_is_rejected(service, source):
    source.create_commit()
    service.add_repository(source)
    response = service.client.get("/api/v1/changes?q=owner:self", headers={"Authorization": "Bearer invalid"})
    assert response.status_code == 403
