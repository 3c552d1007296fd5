apiVersion: v2
name: broker
description: Stands for another vendor's chart, whose label says nothing of the chart that wraps it.
version: 7.4.0
