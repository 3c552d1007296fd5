"""What people run on their own machines and in CI. It imports the two programs, and neither imports it.

The commands   cli has their flags. They are check (for a chart), lint, matrix, init, rehearse, fleet and upgrade
The plugin     plugin is `helm preflight`, which runs check
What is read   helm, helmfile, its member_charts, and repository. manifests holds the objects that a chart renders
Other products catalogue has the rules of charts and images that carry none, and the command that lists them
Many releases  series reads them and judges every move. changes compares their objects. problems is what is found
What is shown  renovate writes the preset of matrix. suggestions writes entries for a vendor to paste
One release    walk moves it from chart to chart on a cluster. barriers adds or hides those while a route is planned
"""
