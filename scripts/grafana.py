"""The few parts of Grafana's dashboard model that generate_dashboards.py uses."""
from typing import Any, Optional, Sequence

Json = dict[str, Any]
SOURCE = {"type": "prometheus", "uid": "${datasource}"}


def steps(*colors_from: tuple[str, Optional[float]]) -> Json:
    return {"mode": "absolute", "steps": [{"color": color, "value": value} for color, value in colors_from]}


def link(title: str, url: str) -> Json:
    switches = {"asDropdown": False, "targetBlank": False, "includeVars": False, "keepTime": False}
    return {"title": title, "url": url, "type": "link", "icon": "dashboard", "tooltip": "", "tags": [], **switches}


def _panel(kind: str, title: str, description: str, targets: list[Json], options: Json, defaults: Json) -> Json:
    return {
        "type": kind,
        "title": title,
        "description": description,
        "datasource": SOURCE,
        "targets": [{"refId": chr(ord("A") + number), **target} for number, target in enumerate(targets)],
        "options": options,
        "fieldConfig": {"defaults": defaults, "overrides": []},
    }


def stat(title: str, description: str, unit: str, query: str, alarm: Optional[tuple[str, float]] = None) -> Json:
    options = {
        "graphMode": "none",
        "colorMode": "value" if alarm else "none",
        "justifyMode": "auto",
        "textMode": "value",
        "wideLayout": True,
        "showPercentChange": False,
        "percentChangeColorMode": "standard",
        "orientation": "auto",
        "reduceOptions": {"calcs": ["lastNotNull"]},
    }
    defaults = {"unit": unit, "noValue": "-", "thresholds": steps(("green", None), *([alarm] if alarm else []))}
    return _panel("stat", title, description, [{"expr": query, "instant": True}], options, defaults)


def graph(title: str, description: str, unit: str, queries: dict[str, str], most: Optional[float] = None) -> Json:
    """`queries` are by legend."""
    options = {
        "legend": {"displayMode": "list", "placement": "bottom", "showLegend": True, "calcs": []},
        "tooltip": {"mode": "multi", "sort": "desc"},
    }
    look = {"fillOpacity": 8, "showPoints": "never"}
    defaults = {"unit": unit, "min": 0, "color": {"mode": "palette-classic"}, "custom": look}
    targets = [{"expr": query, "legendFormat": legend, "range": True} for legend, query in queries.items()]
    return _panel("timeseries", title, description, targets, options, defaults | ({"max": most} if most else {}))


def table(title: str, description: str, unit: str, query: str, columns: dict[str, str], **looks: Json) -> Json:
    """`columns` are headings by label, with the number under `Value`. `looks` are a column's field settings."""
    options = {
        "frameIndex": 0,
        "showHeader": True,
        "cellHeight": "sm",
        "sortBy": [{"displayName": columns["Value"], "desc": True}],
    }
    defaults = {"noValue": "-", "custom": {"align": "auto", "inspect": True}}
    panel = _panel(
        "table", title, description, [{"expr": query, "instant": True, "format": "table"}], options, defaults
    )
    order = {label: number for number, label in enumerate(columns)}
    panel["transformations"] = [
        {"id": "organize", "options": {"excludeByName": {"Time": True}, "indexByName": order, "renameByName": columns}}
    ]
    bar = {"custom.cellOptions": {"type": "gauge", "mode": "basic"}, "color": {"mode": "fixed", "fixedColor": "blue"}}
    panel["fieldConfig"]["overrides"] = [
        {
            "matcher": {"id": "byName", "options": columns[label]},
            "properties": [{"id": name, "value": value} for name, value in look.items()],
        }
        for label, look in {"Value": {"unit": unit, "min": 0, **bar}, **looks}.items()
    ]
    return panel


def variable(name: str, series: str, label: str, is_many: bool = True) -> Json:
    choice = {"type": "query", "name": name, "label": name.title(), "datasource": SOURCE, "refresh": 2, "sort": 1}
    many = {"multi": True, "includeAll": True, "allValue": ".*", "current": {"text": "All", "value": "$__all"}}
    return choice | {"query": f"label_values({series}, {label})"} | (many if is_many else {})


def dashboard(uid: str, title: str, description: str, variables: list[Json], *lines: Sequence[Json] | str) -> Json:
    """Each of `lines` is a heading, or panels that share the width."""
    panels: list[Json] = []
    top = 0
    for line in lines:
        parts: Sequence[Json] = (
            [{"type": "row", "title": line, "collapsed": False, "panels": []}] if isinstance(line, str) else line
        )
        height, width = {"row": 1, "stat": 3}.get(parts[0]["type"], 8), 24 // len(parts)
        for number, part in enumerate(parts):
            place = {"x": number * width, "y": top, "w": width, "h": height}
            panels.append({"id": len(panels) + 1, "gridPos": place, **part})
        top += height
    source = {"type": "datasource", "name": "datasource", "label": "Data source", "query": "prometheus"}
    others = link("keyheat", "") | {"type": "dashboards", "tags": ["keyheat"], "includeVars": True, "keepTime": True}
    return {
        "uid": uid,
        "title": title,
        "description": description,
        "tags": ["keyheat", "redis"],
        "schemaVersion": 39,
        "graphTooltip": 1,
        "refresh": "30s",
        "time": {"from": "now-1h", "to": "now"},
        "links": [others],
        "annotations": {"list": []},
        "templating": {"list": [source, *variables]},
        "panels": panels,
    }
