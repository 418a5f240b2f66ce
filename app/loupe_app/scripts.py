"""The browser's code: the ES modules in `js/`, served as they are, with no build step."""

from functools import cache
from pathlib import Path

from streamlit.components.v1 import declare_component

FOLDER = Path(__file__).with_name("js")


@cache
def loader(module: str) -> str:
    """The `js` of a Streamlit component whose code is the default export of `js/MODULE`.

    Streamlit takes that code as text, which has no URL to resolve imports against. So the text only imports the module.
    """
    return (
        f'const url = new URL("component/{_served_name()}/{module}", location.href);\n'
        "export default async (component) => (await import(url)).default(component);\n"
    )


@cache
def _served_name() -> str:
    """Streamlit serves a declared folder at `/component/NAME/`. Unlike a route, it works in `streamlit run`."""
    return declare_component("js", path=FOLDER).name
