"""`stridon bench`: checks each operator's result, then times it beside the installed peers."""
