"""What Dash's renderer does, without a browser: keep the components and post their callbacks."""

import json

from coxian_app.clinic.outlook import FROM_TODAY

CALLBACKS = "/_dash-update-component"
ROUTER = "_pages_content.children"


def key_of(component_id):
    if isinstance(component_id, str):
        return component_id
    return json.dumps(component_id, sort_keys=True, separators=(",", ":"))


def components_in(value):
    """Every component in a reply, at any depth."""
    if isinstance(value, dict):
        if "props" in value and "namespace" in value:
            yield value
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from components_in(each)


def outputs_of(callback):
    """A callback's outputs, from its entry in /_dash-dependencies."""
    if callback.get("no_output"):
        return []
    parts = callback["output"].strip(".").split("...")
    return [dict(zip(("id", "property"), part.rsplit(".", 1), strict=True)) for part in parts]


class Tab:
    """The properties of every component that has been on one page, by id."""

    def __init__(self, address):
        path, _, query = address.partition("?")
        location = {"pathname": path, "search": query and f"?{query}"}
        self.props = {"_pages_location": {"id": "_pages_location"} | location}

    def absorb(self, reply):
        for component in components_in(reply):
            if "id" in component["props"]:
                self.props[key_of(component["props"]["id"])] = dict(component["props"])
        for part in ("response", "sideUpdate"):
            for name, values in reply.get(part, {}).items():
                component_id = json.loads(name) if name.startswith("{") else name
                self.props.setdefault(key_of(component_id), {"id": component_id}).update(values)

    def matching(self, dependency):
        """The ids on this page that a callback's input, state or output refers to."""
        if not dependency["id"].startswith("{"):
            return [dependency["id"]] if dependency["id"] in self.props else []
        pattern = json.loads(dependency["id"])
        return [
            given
            for given in (props["id"] for props in self.props.values())
            if isinstance(given, dict)
            and given.keys() == pattern.keys()
            and all(isinstance(part, list) or given[name] == part for name, part in pattern.items())
        ]

    def request(self, callback, changed=None):
        """A request's body. `changed` is the (id, property, value) that sets the callback off."""

        def one(component_id, name):
            value = self.props.get(key_of(component_id), {}).get(name)
            if changed and changed[:2] == (component_id, name):
                value = changed[2]
            return {"id": component_id, "property": name, "value": value}

        def filled(dependency):
            found, name = self.matching(dependency), dependency["property"]
            if '["ALL"]' in dependency["id"]:
                return [one(each, name) for each in found]
            return one(found[0] if found else dependency["id"], name)

        outputs = [filled(each) for each in outputs_of(callback)]
        several = callback["output"].startswith("..") or not outputs
        trigger = changed and f"{key_of(changed[0])}.{changed[1]}"
        return {
            "output": callback["output"],
            "outputs": outputs if several else outputs[0],
            "inputs": [filled(each) for each in callback["inputs"]],
            "state": [filled(each) for each in callback["state"]],
            "changedPropIds": [trigger] if trigger else [],
        }


def page_text(client, address):
    """What Dash answers when a page is opened, as JSON text."""
    [router] = [c for c in client.get("/_dash-dependencies").json if ROUTER in c["output"]]
    reply = client.post(CALLBACKS, json=Tab(address).request(router))
    return json.dumps(reply.json, ensure_ascii=False)


def patient_request(cohort_id, patient_id):
    """What assets/patient.js asks for when a patient is opened."""
    controls = {"at": None, "view": FROM_TODAY, "deviations": {}, "trial": {}, "options": {}}
    return {"cohort": cohort_id, "fit": None, "patient": patient_id, "serial": 1} | controls
