<scenario a=b>text</scenario>
