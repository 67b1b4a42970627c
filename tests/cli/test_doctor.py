from tests.support.services import free_port


def faults(machine, **settings):
    """Run `doctor`, and return the findings that failed, by name."""
    findings = machine.json("doctor", exit_code=1, **settings)
    return {finding["name"]: finding for finding in findings if not finding["ok"]}


def test_healthy_laptop_passes_and_starts_no_gateway(laptop):
    assert "FAIL" not in laptop.run("doctor").stdout
    assert not (laptop.home / "gateway.json").exists()


def test_each_broken_dependency_is_named_with_its_setting_and_no_password(laptop):
    nowhere = f"127.0.0.1:{free_port()}"
    failures = faults(
        laptop,
        database_url=f"postgresql://user:zebra@{nowhere}/lore",
        redis_url=f"redis://:zebra@{nowhere}/0",
        qdrant_url=f"http://{nowhere}",
        embedding_model="no-such-model",
        model="openai/local",
        model_api_base=f"http://{nowhere}/v1",
        model_price="0,0",
    )
    settings = {
        "Database": "DATABASE_URL",
        "Redis": "REDIS_URL",
        "Qdrant": "QDRANT_URL",
        "Embeddings": "EMBEDDING_MODEL",
        "Models": "MODEL_API_BASE",
    }
    assert failures.keys() == settings.keys()
    for name, setting in settings.items():
        assert f"TEAMLORE_{setting}" in failures[name]["fix"]
    assert "zebra" not in repr(failures)
    assert "LEASE_SECONDS" in faults(laptop, lease_seconds="soon")["Settings"]["detail"]


def test_team_gateway_is_asked_about_its_own_dependencies(team, redis):
    gateway = team.start_gateway()
    redis.stop()
    assert faults(team).keys() == {"Redis", "Workers"}
    assert "teamlore login" in faults(team, token="wrong")["Gateway"]["fix"]
    gateway.kill()
    gateway.wait()
    assert faults(team).keys() == {"Gateway", "Redis", "Workers"}
