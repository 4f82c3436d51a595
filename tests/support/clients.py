"""Signing in without a browser."""

from support.installations import PASSWORD

PAGE = {"Accept": "text/html"}


def take_csrf_token(client, path="/"):
    """Open a page, and send its CSRF token with every later request, as the dashboard does."""
    client.get(path, headers=PAGE, follow_redirects=True)
    client.environ_base["HTTP_X_CSRFTOKEN"] = client.get_cookie("coxian_csrf").value


def sign_in(client, name, password=PASSWORD):
    """Post the sign-in form with a Flask test client, and return the response."""
    take_csrf_token(client, "/sign-in")
    response = client.post("/sign-in", data={"name": name, "password": password})
    take_csrf_token(client)
    return response
