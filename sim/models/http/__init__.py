"""The model port in the providers' HTTP protocols.

Their SDKs are optional, so none is imported. The tests hold every reply to the SDKs' types.
"""
